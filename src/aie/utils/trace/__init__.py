"""Hardware tracing."""
