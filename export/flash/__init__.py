"""What a Debian gateway needs: a package that installs offline, its own settings, and first-boot files."""
