"""`headway improve`: search for a better prompt, with ordinary runs."""
