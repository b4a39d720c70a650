"""Image and video generation with Cosmos3."""
