"""The pages that only a site's owner may use: set-up and Settings. Each is a front on the commands' functions."""
