"""What `kith-agent install` and `uninstall` do, beside a running agent or without one."""
