"""Varied inputs, which are the same for the same seed."""

from random import Random

from harness.reply import Json

#: Each alphabet, and its share of the words.
ALPHABETS = {
    "etaoinshrdlucmfwypvbgk": 60,
    "eanrstiéèüößçñ": 12,
    "оеаинтсрвлкмдпуя": 10,
    "注文配送在庫顧客請求書": 6,
    "0123456789": 10,
    "📦🚚🙂🧾": 2,
}
GAPS = {" ": 80, ", ": 6, ". ": 5, "\n": 4, '" ': 2, "\t": 1, "\\": 1, "/": 1}


class Inputs(Random):
    def text(self, size: int) -> str:
        """Words in several scripts, with quotes, tabs and backslashes among them."""
        text = ""
        while len(text) < size:
            text += "".join(self.choices(self._pick(ALPHABETS), k=self.randint(2, 9)))
            text += self._pick(GAPS)
        return text[:size]

    def texts(self, count: int, longest: int) -> list[str]:
        return [self.text(self.randint(longest // 4, longest)) for _ in range(count)]

    def order(self, items: int) -> Json:
        address = {"street": self.text(24), "city": self.text(10)}
        customer = {"full_name": self.text(16), "address": address}
        return {"customer": customer, "items": [self._item() for _ in range(items)]}

    def words(self, count: int) -> list[str]:
        """Made-up words, of which a few are common and most are rare, as in a language."""
        syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
        ranks = [int(10_000 ** self.random()) for _ in range(count)]
        return ["".join(Random(rank).choices(syllables, k=2 + rank % 3)) for rank in ranks]

    def tools(self, count: int) -> dict[str, str]:
        """Descriptions by name."""
        names = ("_".join([*self.words(3), str(n)]) for n in range(count))
        return {name: " ".join(self.words(20)) for name in names}

    def _item(self) -> Json:
        return {
            "title": self.text(self.randint(10, 60)),
            "quantity": self.randint(1, 1000),
            "unit_price": self.randint(1, 99_999) / 100,
            "gift": self.random() < 0.2,
            "state": self.choice(["in_stock", "on_order", "shipped"]),
            "labels": self.texts(self.randint(0, 3), 12),
        }

    def _pick(self, weights: dict[str, int]) -> str:
        return self.choices(list(weights), list(weights.values()))[0]
