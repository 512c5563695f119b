"""ILOC, the code of Cooper and Torczon's Engineering a Compiler."""
