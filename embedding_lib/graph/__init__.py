"""The numbered graph and its analysis. Each step is one SQL text, which both backends run."""
