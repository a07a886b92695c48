"""One list of cases, run by asv (`suite`) and beside other libraries (`compare`)."""
