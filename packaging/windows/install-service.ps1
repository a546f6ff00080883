<#
.SYNOPSIS
Installs and starts paddock's service for one account.

.DESCRIPTION
The service runs as the account whose agents it serves, since it works on that
account's policy and state. The account needs the right "Log on as a service".
To remove it: Stop-Service paddock-NAME; sc.exe delete paddock-NAME

.EXAMPLE
.\install-service.ps1 -Program 'C:\Program Files\paddock\paddock.exe'
#>
#Requires -RunAsAdministrator
param(
    [string] $Program = (Get-Command paddock.exe -ErrorAction Stop).Source,
    [pscredential] $Credential = (Get-Credential -UserName "$env:USERDOMAIN\$env:USERNAME" -Message 'The account that paddock serves')
)
$ErrorActionPreference = 'Stop'

$account = $Credential.GetNetworkCredential().UserName
$name = "paddock-$account"
$path = (Resolve-Path -LiteralPath $Program).ProviderPath

if (-not [Diagnostics.EventLog]::SourceExists('paddock')) {
    [Diagnostics.EventLog]::CreateEventSource('paddock', 'Application')
}
New-Service -Name $name -DisplayName "paddock for $account" -Description 'Live policy, approval queue and page' `
    -BinaryPathName "`"$path`" serve" -Credential $Credential -StartupType Automatic | Out-Null
sc.exe failure $name reset= 3600 actions= restart/2000 | Out-Null
sc.exe failureflag $name 1 | Out-Null
Start-Service $name
Get-Service $name
