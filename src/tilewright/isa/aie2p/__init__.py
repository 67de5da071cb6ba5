"""AIE2P, the core of npu2. Its mnemonics and the names of its registers stand only here."""
