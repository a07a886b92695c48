"""One list of cases, run by asv (`tracked`) and beside other libraries (`compare`)."""
