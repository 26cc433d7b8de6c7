from forkrl.cli import main

main()
