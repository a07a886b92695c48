"""Programs that tests run on other runtimes. Each `main` yields what it saw, for CPython to judge."""
