"""What a call costs. A price that is not known is None, never zero."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from headway.core.errors import UsageError
from headway.core.messages import LineItem, Usage
from headway.core.text import excerpt
from headway.wire.billing import HOUR_WRITES

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from genai_prices.types import PriceCalculation

# What a write to the prompt cache costs, as a multiple of input, at the providers that report any.
_WRITE, _HOUR_WRITE = 1.25, 2.0
_PRICE_KEYS = {
    HOUR_WRITES: "cache_write_1h_mtok",
    "input_audio_tokens": "input_audio_mtok",
    "output_audio_tokens": "output_audio_mtok",
    "output_image_tokens": "output_image_mtok",
    "web_searches": "web_searches_kcount",
    "storage_searches": "storage_searches_kcount",
}


class Unpriced(Exception):
    """A call was billed for something that has no known price."""

    def __init__(self, source: str, what: str) -> None:
        super().__init__(f"{source} has no price for {excerpt(what, 80)}")


class Price(ABC):
    # The model's context, if that is known.
    context_tokens: int | None = None

    def __call__(self, usage: Usage) -> float:
        """Dollars. It raises Unpriced, though never for plain tokens."""
        return sum(map(self.of_item, usage.items or [LineItem(usage)]))

    @abstractmethod
    def of_item(self, item: LineItem) -> float: ...


@dataclass(frozen=True)
class _FlatPrice(Price):
    """Dollars for a million tokens."""

    sent: float
    made: float
    cached: float

    def of_item(self, item: LineItem) -> float:
        if not (self.sent or self.made or self.cached):
            return 0.0
        others = [*(unit for unit in item.units if unit != HOUR_WRITES), *_named(item.terms), item.model]
        if other := next(filter(None, others), None):
            raise Unpriced("--price, which is for tokens alone,", other)
        tokens, for_an_hour = item.tokens, item.units.get(HOUR_WRITES, 0)
        plain = max(tokens.input - tokens.cache_read - tokens.cache_write, 0)
        written = (tokens.cache_write - for_an_hour) * _WRITE + for_an_hour * _HOUR_WRITE
        return (
            (plain + written) * self.sent + tokens.cache_read * self.cached + tokens.output * self.made
        ) / 1e6


@dataclass(frozen=True)
class _ListedPrice(Price):
    provider: str
    name: str
    context_tokens: int | None = None

    def of_item(self, item: LineItem) -> float:
        # The library passes over a unit or a term for which the model has no price.
        if unknown := item.units.keys() - _PRICE_KEYS.keys():
            raise Unpriced("the list", min(unknown))
        try:
            found = self.calculation(item, item.terms)
            if item.terms and found.model_price == self.calculation(item, {}).model_price:
                raise Unpriced("the list", " and ".join(_named(item.terms)))
        except LookupError:
            raise Unpriced("the list", item.model or self.name) from None
        except ValueError:
            raise Unpriced("the list", f"this mix of cached tokens and {', '.join(item.units)}") from None
        for unit in item.units:
            if getattr(found.model_price, _PRICE_KEYS[unit]) is None:
                raise Unpriced("the list", unit)
        return float(found.total_price)

    def calculation(self, item: LineItem, terms: Mapping[str, str]) -> PriceCalculation:
        import genai_prices

        tokens = item.tokens
        usage = genai_prices.Usage(
            # The library refuses cached tokens that outnumber the input, and a server may report that.
            input_tokens=max(tokens.input, tokens.cache_read + tokens.cache_write),
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
            **item.units,
        )
        name = item.model or self.name
        return genai_prices.calc_price(usage, name, provider_id=self.provider, price_context=dict(terms))


def flat_price(rates: Sequence[float]) -> Price:
    sent, made, cached = (*rates, rates[0])[:3]
    return _FlatPrice(sent, made, cached)


def listed_price(provider: str | None, name: str) -> Price | None:
    if not (provider and find_spec("genai_prices")):
        return None
    try:
        found = _ListedPrice(provider, name).calculation(LineItem(Usage(1000, 1000)), {})
    except LookupError:
        return None
    # The list has models whose price it does not know, and gives nought for them.
    is_known = found.total_price > 0 or name.endswith(":free")
    return _ListedPrice(provider, name, found.model.context_window) if is_known else None


def _named(terms: Mapping[str, str]) -> list[str]:
    return [f"the {name} {value}" for name, value in terms.items()]


def unknown_price(name: str | None, is_runs_own: bool = True) -> UsageError:
    lookup = "" if find_spec("genai_prices") else ', or install the price list with: pip install ".[prices]"'
    return UsageError(
        f"--budget needs a price, and that of {name} is unknown. Give dollars for a million tokens "
        f"with --price {'' if is_runs_own else f'{name}='}IN,OUT{lookup}. --max-tokens-total needs no price."
    )
