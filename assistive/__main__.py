from assistive.cli import main

main()
