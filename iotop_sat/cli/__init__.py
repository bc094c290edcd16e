"""The command line: parse, import only the chosen mode, wire it up."""
