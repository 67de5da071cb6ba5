"""The `host` back end: core code that the simulator runs natively."""
