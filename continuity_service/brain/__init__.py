"""A repository's working memory."""
