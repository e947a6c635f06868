"""What a gateway shows to the web console. All of it leaves sealed, and only when it is asked for."""
