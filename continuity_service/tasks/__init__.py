"""Tasks that agents share out, and the board on which they leave notes."""
