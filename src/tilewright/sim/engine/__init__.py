"""The C engine that moves data and runs cores, and the Python that builds and feeds it."""
