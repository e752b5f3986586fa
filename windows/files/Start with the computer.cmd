@echo off
cd /d "%~dp0"
call smearlab.cmd service install --lan %*
pause
