"""The link budget: from a channel's gain to a signal-to-noise ratio and a rate."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from twin.errors import InputError
from twin.radio.rates import TR38803_DOWNLINK, TR38803_UPLINK, RateCurve
from twin.settings import THERMAL_DBM_HZ, RadioSettings
from twin.units import FloatArray, IntArray, from_db, to_db


@dataclass(frozen=True)
class LinkBudget:
    """All that turns a gain, which includes the station's antenna, into a rate.

    The fade margin is taken off every link, wanted or not.
    """

    radio: RadioSettings
    # An interferer's gain with its beam on its own users, over that with it on the victim.
    leak_db: float = 0.0

    @property
    def bandwidth_hz(self) -> float:
        """The downlink's band."""
        return self.radio.bandwidth_hz

    @property
    def fade_margin_db(self) -> float:
        """What a normal error of the channel exceeds no more often than the reliability allows."""
        return (
            NormalDist().inv_cdf(self.radio.reliability_percent / 100) * self.radio.model_error_db
        )

    @property
    def _both_ways_db(self) -> float:
        lost_db = self.radio.user_loss_db + self.fade_margin_db
        return self.radio.user_gain_dbi - lost_db

    @cached_property
    def snr_per_gain(self) -> float:
        """The downlink's linear SNR at a gain of 1."""
        return float(from_db(self.radio.tx_power_dbm + self._both_ways_db - self.radio.noise_dbm))

    @cached_property
    def leak(self) -> float:
        """The share of an interferer's SNR that reaches a user whom it does not serve."""
        return self.radio.load * float(from_db(self.leak_db))

    def _curve(
        self, band_hz: float, share: float, truncation: tuple[float, float, float]
    ) -> RateCurve:
        radio, scale = self.radio, share * band_hz / self.radio.bandwidth_hz
        schemes = [(sinr_db, scale * mbps) for sinr_db, mbps in radio.mcs]
        return RateCurve(
            share * band_hz / 1e6,
            truncation if radio.rate_model == "tr38803" else None,
            (*schemes,) if radio.rate_model == "mcs" else (),
            radio.fading == "rayleigh",
        )

    @cached_property
    def link_rate_mbps(self) -> RateCurve:
        """A function from linear SINRs to the downlink rate of a user with a station to itself."""
        return self._curve(self.bandwidth_hz, self.radio.downlink_share, TR38803_DOWNLINK)

    def sinr_for(self, rate_mbps: float) -> float:
        """The least SINR that gives a link rate."""
        return _needed(self.link_rate_mbps, rate_mbps, "plan.threshold_mbps")

    @property
    def uplink_bandwidth_hz(self) -> float:
        """The band in which a far user sends."""
        return min(self.radio.uplink_bandwidth_hz or np.inf, self.bandwidth_hz)

    @property
    def uplink_share(self) -> float:
        """The uplink's share of the time."""
        return self.radio.uplink_share or 1 - self.radio.downlink_share

    @property
    def uplink_noise_dbm(self) -> float:
        """The station's noise in that band."""
        thermal_dbm = THERMAL_DBM_HZ + float(to_db(self.uplink_bandwidth_hz))
        return thermal_dbm + self.radio.station_noise_figure_db

    @cached_property
    def uplink_snr(self) -> float:
        """The SNR that the station needs for `radio.uplink_mbps`; 0 if the uplink is ignored."""
        if not self.radio.uplink_mbps:
            return 0.0
        curve = self._curve(self.uplink_bandwidth_hz, self.uplink_share, TR38803_UPLINK)
        return _needed(curve, self.radio.uplink_mbps, "radio.uplink_mbps")

    @cached_property
    def least_snr(self) -> float:
        """The downlink SNR of the weakest link whose uplink closes, since both have one gain."""
        uplink_db = self.radio.user_power_dbm + self._both_ways_db - self.uplink_noise_dbm
        return self.uplink_snr / float(from_db(uplink_db)) * self.snr_per_gain

    def check(self, threshold_mbps: float) -> None:
        """Refuse a threshold or an uplink rate that the radio cannot give."""
        _ = self.sinr_for(threshold_mbps), self.uplink_snr

    def usable(self, snr: FloatArray) -> FloatArray:
        """Downlink SNRs, with 0 where the uplink does not close."""
        return snr * (snr >= self.least_snr) if self.least_snr else snr

    @property
    def most_throughput_mbps(self) -> float:
        """The cap on a link's rate where users share a station."""
        return self.radio.max_efficiency_bps_hz * self.link_rate_mbps.mbps_a_bit

    def throughput_mbps(self, rate_mbps: FloatArray, server: IntArray) -> FloatArray:
        """(K,) rates once capped, and once each station's users share its band equally."""
        sharing = np.maximum(np.bincount(server, rate_mbps > 0), 1)[server]
        return np.minimum(rate_mbps, self.most_throughput_mbps) / sharing


def _needed(curve: RateCurve, rate_mbps: float, setting: str) -> float:
    if np.isinf(sinr := curve.sinr_for(rate_mbps)):
        peak_mbps = curve(np.array([1e20]))[0]
        raise InputError(f"{setting} = {rate_mbps:g} is over this radio's peak of {peak_mbps:.0f}.")
    return sinr
