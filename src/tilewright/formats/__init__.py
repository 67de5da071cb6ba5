"""The files of the toolchain, each as bytes and as dataclasses. Bad bytes raise `InputError`."""
