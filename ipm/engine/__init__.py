"""Running agents through keyed, journalled calls. Nothing here sees a reference."""
