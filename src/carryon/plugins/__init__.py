"""CarryOn inside an agent: one thin shim for each, and the hook command behind them."""
