@echo off
setlocal
rem Another Python on this computer must not take part.
set PYTHONHOME=
set PYTHONPATH=
set PYTHONNOUSERSITE=1
set PYTHONUTF8=1
"%~dp0python\python.exe" -P -m labsite %*
