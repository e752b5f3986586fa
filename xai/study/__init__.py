"""The model study: accuracy, cost, robustness and explanations of classifiers, by folds."""
