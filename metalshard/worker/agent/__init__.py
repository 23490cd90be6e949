"""Speaking to ironic-python-agent. `values`, `inventory`, `disks` and `orders` do no I/O, so decisions can use them."""
