from jaxprop.cli import main

main()
