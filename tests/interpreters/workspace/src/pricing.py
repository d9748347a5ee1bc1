def total(units, price):
    # TODO: round to cents
    return units * price


def discount(amount, percent):
    if not 0 <= percent <= 100:
        raise ValueError("percent out of range")
    return amount * (100 - percent) / 100
