"""CERT control code: lowering to it, cutting it into pages, and the rules against hangs."""
