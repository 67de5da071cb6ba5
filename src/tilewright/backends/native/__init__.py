"""The `native` back end: our own code generator and linker, for any `CoreTarget`."""
