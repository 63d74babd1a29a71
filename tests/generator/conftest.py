import pytest
import torch


@pytest.fixture
def one_thread():
    """Tiny networks gain nothing from threads, and on a busy machine the threads' waiting slows them tenfold."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
