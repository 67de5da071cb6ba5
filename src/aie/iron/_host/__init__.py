"""What an ObjectFifo and the Runtime both need of a transfer."""
