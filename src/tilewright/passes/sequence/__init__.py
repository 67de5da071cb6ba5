"""Runtime sequences become the controller's instructions."""
