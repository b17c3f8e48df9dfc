from gaitembed.training.api import train as train
