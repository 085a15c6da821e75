"""What tokens would cost at list prices, and how much of a subscription is used."""
