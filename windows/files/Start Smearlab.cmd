@echo off
title Smearlab
if not exist "%~dp0smearlab.cmd" (
  echo Unpack the whole zip file first: right-click it, and choose "Extract All".
  pause
  exit /b 1
)
echo Smearlab is starting. The first time takes a few minutes. Keep this window open.
cd /d "%~dp0"
call smearlab.cmd up --lan --open %*
if errorlevel 1 pause
