"""Generated series, as varied as those that businesses, economies and sensors give."""

import numpy as np

from rspn.tables.columns.cells import Array, Mask


class Generator:
    """Draws `count` series of `steps` values, whose season is `season` steps long.

    Sizes are in multiples of a series' one-step noise. `trending` scales how far trends rise above
    that noise, which is much further in yearly totals than in daily ones.
    """

    def __init__(
        self, random: np.random.Generator, count: int, steps: int, season: int, trending: float
    ) -> None:
        self.random, self.count, self.steps = random, count, steps
        self.season, self.trending = season, trending
        self.time = np.arange(steps)

    def draw(self) -> tuple[Array, Array, Mask]:
        """The values, [count, steps]; for each series a power that suits it; whether it counts."""
        course, season = self._course(), self._seasons()
        latent = course + season + self._outliers()
        form = self.random.choice(4, (self.count, 1), p=[0.5, 0.37, 0.05, 0.08])
        forms = [
            self._multiplicative(latent),
            self._additive(course, latent),
            self._crossing(latent),
            self._counts(latent),
        ]
        values = np.choose(form, forms)
        slips = self._events(self._some(0.08) * 1.5 / self.steps) & (self.time > 4)
        values = values * np.where(slips, 10 ** (0.7 * self._normal()).clip(-2, 1), 1)
        chance = np.where(form == 0, 0.75, 0.25) * (form < 2) * (values.min(1, keepdims=True) > 0)
        evened = self._uniform(0, 1) < chance * (1 if self.season > 1 else 0.4)
        powers = np.where(evened, np.where(self._some(0.7), 0.1, 0.5), 1.0)
        return values, powers, form == 3

    def gaps(self) -> Mask:
        scattered = self._events(self._some(0.05) * self._log_uniform(0.01, 0.2))
        start, length = self._uniform(2, self.steps), self._log_uniform(1, 20) * self._some(0.05)
        return (scattered | ((self.time >= start) & (self.time < start + length))) & (self.time > 0)

    def _course(self) -> Array:
        """All but the season: noise, a random walk, cycles, trends and shifts."""
        calm = np.exp(
            self._decaying(self._shocks(), 0.95) * self._some(0.5) * self._uniform(0, 0.2)
        )
        walk = self._log_uniform(0.03, 1) ** (1 / (1 + 2 * self.trending)) * self._some(0.88)
        noise = np.sqrt(1 - walk**2) * np.where(walk > 0.6, self._some(0.6), 1)
        persistence = np.where(self._some(0.5), 0, self._uniform(-0.3, 0.9))
        course = noise * self._decaying(calm * self._shocks(), persistence)
        return_rate = self._some(0.3) * self._log_uniform(0.02, 0.25)
        momentum = self._some(0.35) * self._uniform(0, 0.6)
        moves = self._decaying(calm * self._shocks(), momentum)
        course += walk * self._decaying(moves, 1 - return_rate)
        course += self._some(0.25) * self._cycle()
        shifted = self._events(self._some(0.3) * self._log_uniform(0.004, 0.04))
        shifts = shifted * self._normal() * self._log_uniform(2, 12)
        fading = self._some(0.4) * self._log_uniform(0.03, 0.4)
        course += self._decaying(shifts, 1 - fading) + (0.3 + 0.7 * walk) * self._trend()
        # A settled business's days differ by chance alone. Its years seldom do.
        return np.where(self._some(0.15 / (1 + 10 * self.trending)), self._shocks(), course)

    def _trend(self) -> Array:
        """A drift, a slope that wanders about it, and breaks after which the slope is new."""
        size = self.trending * np.exp(self.random.normal(0, 0.95, (self.count, 1)))
        size *= self._some(0.85)
        drift = self.random.normal(0.8, 0.7, (self.count, 1))
        persistence = 1 - self._log_uniform(0.02, 0.4)
        wander = self._decaying(self._shocks(), persistence) * np.sqrt(1 - persistence**2)
        breaks = self._events(self._some(0.65) * self._log_uniform(0.2, 3) / self.steps * 2)
        latest = np.maximum.accumulate(breaks * self.time, 1)
        fresh = np.take_along_axis(0.3 + 0.8 * self._normal(), latest, 1)
        slope = np.where(latest > 0, fresh, drift)
        middle, width = self._uniform(-0.2, 0.7) * self.steps, self._uniform(0.1, 0.4) * self.steps
        saturating = 1.5 * np.exp(-np.square((self.time - middle) / width))
        slope = np.where(self._some(0.2), saturating * drift, slope)
        return (size * (slope + self._some(0.6) * self._uniform(0.1, 0.8) * wander)).cumsum(1)

    def _cycle(self) -> Array:
        """A damped oscillator that noise keeps going, as a business cycle is."""
        period = self._log_uniform(4, 14) * min(self.season, 6)
        damping = 1 - self._log_uniform(0.3, 2) / period
        turning = self._decaying(self._normal() + 0j, damping * np.exp(2j * np.pi / period))
        return turning.real * self._log_uniform(0.2, 1.5)

    def _seasons(self) -> Array:
        m, cycles = self.season, self.steps // self.season + 1
        if m == 1:
            return np.zeros((self.count, self.steps))
        smoothness = self._uniform(0, 2 if m > 12 else 1.5)

        def shapes(many: int) -> Array:
            spectrum = self.random.normal(size=(2, self.count, many, m // 2 + 1))
            harmonic = np.arange(m // 2 + 1)
            weight = (harmonic > 0) * np.maximum(harmonic, 1.0) ** -smoothness[:, None]
            weight /= np.sqrt(np.square(weight).sum(2, keepdims=True))
            return np.fft.irfft((spectrum[0] + 1j * spectrum[1]) * weight, m) * m / 2

        peaks = (self.random.random((self.count, 1, m)) < 1.2 / m) * self._some(0.3)[:, None]
        shape = shapes(1) + peaks * self.random.normal(2, 3, (self.count, 1, m))
        size = self._log_uniform(0.3, 12) * self._some(0.72)
        change = self._some(0.7) * self._log_uniform(0.05, 0.8) * size.clip(max=2) ** 0.5
        seasons = size[:, None] * shape + change[:, None] * shapes(cycles).cumsum(1)
        breathing = self._decaying(self._normal(), 0.99) * self._some(0.4) * 0.07 / m**0.5
        return seasons.reshape(self.count, -1)[:, : self.steps] * np.exp(breathing)

    def _outliers(self) -> Array:
        spiked = self._events(self._some(0.3) * self._log_uniform(0.005, 0.05))
        spikes = spiked * (0.5 + self._normal()) * self._log_uniform(2, 15)
        return spikes + np.roll(spikes, 1, 1) * self._some(0.3) * self._uniform(-0.5, 1)

    def _multiplicative(self, latent: Array) -> Array:
        """Growth in proportion to the level, or to a root of it, as maturing markets have."""
        span = np.ptp(latent[:, : self.steps * 2 // 3], axis=1, keepdims=True)
        noise = np.minimum(self._log_uniform(0.01, 0.3), self._uniform(1.5, 4) / span)
        logs = noise * (latent - latent[:, :1])
        bend = self._some(0.6) * self._uniform(0.1, 0.9) + 1e-3
        return np.where(logs > 0, (1 + bend * logs.clip(0)) ** (1 / bend), np.exp(logs.clip(max=0)))

    def _additive(self, course: Array, latent: Array) -> Array:
        lowest = np.where(self._some(0.8), latent.min(1, keepdims=True), course[:, :1])
        values = latent - lowest + self._log_uniform(2, 300)
        return np.where(self._some(0.1), values.round(), values)

    def _crossing(self, latent: Array) -> Array:
        """Profits, balances and temperatures."""
        zero = self.random.integers(self.steps, size=(self.count, 1))
        return (latent - np.take_along_axis(latent, zero, 1)) * np.where(self._some(0.5), 1, -1)

    def _counts(self, latent: Array) -> Array:
        """Sales of slow items: a Poisson number of orders, of one unit or of lumpy sizes."""
        spread = latent.std(1, keepdims=True) + 1e-9
        logs = (latent - latent.mean(1, keepdims=True)) / spread * self._log_uniform(0.03, 0.8)
        orders = self.random.poisson(self._log_uniform(0.08, 12) * np.exp(logs.clip(-5, 3)))
        lumps = self.random.gamma(orders * self._log_uniform(0.7, 8))
        return np.where(self._some(0.5), orders, lumps)

    def _decaying(self, shocks: np.ndarray, persistence: np.ndarray | float) -> np.ndarray:
        """x ← persistence × x + shock."""
        steps, kept = shocks.T.copy(), np.ravel(persistence)
        for step in range(1, self.steps):
            steps[step] += kept * steps[step - 1]
        return steps.T

    def _shocks(self) -> Array:
        """Normal for some series, and heavy-tailed for others."""
        tails = self._some(0.6) * self._uniform(0.1, 0.6)
        return self._normal() * np.exp(tails * self._normal() - tails**2)

    def _events(self, chance: Array) -> Mask:
        return self.random.random((self.count, self.steps)) < chance

    def _normal(self) -> Array:
        return self.random.standard_normal((self.count, self.steps))

    def _some(self, share: float) -> Mask:
        return self.random.random((self.count, 1)) < share

    def _uniform(self, low: float, high: float) -> Array:
        return self.random.uniform(low, high, (self.count, 1))

    def _log_uniform(self, low: float, high: float) -> Array:
        return np.exp(self._uniform(np.log(low), np.log(high)))
