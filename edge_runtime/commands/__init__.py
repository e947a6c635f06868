"""What signed commands need: their messages, challenges, sealing and paging."""
