"""`python -m iotop_sat` is `iosat`."""

from iotop_sat.cli.main import run

if __name__ == "__main__":
    run()
