@echo off
cd /d "%~dp0"
cmd /k smearlab.cmd help
