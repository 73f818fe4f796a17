"""SystemOne-MedBench: how reliable a model's medical decisions are."""
