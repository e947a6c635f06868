"""What a gateway keeps in SQLite: its recording, state and examples."""
