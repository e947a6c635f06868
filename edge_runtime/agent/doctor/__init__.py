"""`kith-agent doctor`: what is wrong at a site, and what to do about it."""
