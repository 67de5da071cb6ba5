"""A matrix multiplication over the whole array, written as any IRON program would be."""
