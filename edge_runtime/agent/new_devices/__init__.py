"""Notices, records and reports devices that appear on the bridges which the gateway already follows."""
