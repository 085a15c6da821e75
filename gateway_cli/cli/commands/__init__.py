"""The commands, by topic. Each reads its options, makes a call and prints."""
