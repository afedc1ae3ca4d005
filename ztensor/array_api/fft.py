"""The standard's extension for Fourier transforms."""

from .. import fft as _fft
from ._adapting import giving_tensors as _adapted

fft = _adapted(_fft.fft, __name__)
fftfreq = _adapted(_fft.fftfreq, __name__)
fftn = _adapted(_fft.fftn, __name__)
fftshift = _adapted(_fft.fftshift, __name__)
hfft = _adapted(_fft.hfft, __name__)
ifft = _adapted(_fft.ifft, __name__)
ifftn = _adapted(_fft.ifftn, __name__)
ifftshift = _adapted(_fft.ifftshift, __name__)
ihfft = _adapted(_fft.ihfft, __name__)
irfft = _adapted(_fft.irfft, __name__)
irfftn = _adapted(_fft.irfftn, __name__)
rfft = _adapted(_fft.rfft, __name__)
rfftfreq = _adapted(_fft.rfftfreq, __name__)
rfftn = _adapted(_fft.rfftn, __name__)
