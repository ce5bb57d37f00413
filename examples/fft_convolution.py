"""A long convolution as a product of spectra, through cuFFT."""

import torch

from cubind import cufft


def convolve(signal: torch.Tensor, taps: torch.Tensor) -> torch.Tensor:
    length = len(signal) + len(taps) - 1
    padded = signal.new_zeros(2, length)
    padded[0, : len(signal)], padded[1, : len(taps)] = signal, taps
    spectra = signal.new_empty(2, length // 2 + 1, dtype=torch.complex64)
    result = signal.new_empty(length)
    with cufft.Plan.from_arrays(padded, spectra, axes=1) as forward:
        forward.execute(padded, spectra)
    product = spectra[0] * spectra[1] / length
    with cufft.Plan.from_arrays(product, result) as inverse:
        inverse.execute(product, result, inverse=True)
    return result


def main() -> None:
    signal, taps = torch.randn(3842, device="cuda"), torch.randn(255, device="cuda")
    direct = torch.conv1d(signal.cpu()[None], taps.cpu().flip(0)[None, None], padding=254)[0]
    torch.testing.assert_close(convolve(signal, taps).cpu(), direct, atol=1e-3, rtol=1e-3)
    print("the FFT convolution matches the direct one")


if __name__ == "__main__":
    main()
