"""What the command line asks for: which headers, with which flags and which spec."""
