"""`python -m metalshard.shardctl`, for starting the operator with a known interpreter."""

from metalshard.shardctl.main import main

main(prog_name="shardctl")
