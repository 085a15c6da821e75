"""What a person keeps having to say, and the mistakes that agents keep making."""
