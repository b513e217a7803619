from farfield_fast.cli import main

main(prog_name="farfield")
