from .survey import main

main()
