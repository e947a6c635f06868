"""The .kith format, its manifest and its graphs."""
