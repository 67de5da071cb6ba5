"""From instructions in sequence to bundles that the exposed pipeline runs rightly."""
